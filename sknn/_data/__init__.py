"""The data that users pass, checked and put in the forms that backends read."""

"""What stays on the processor whichever backend trains: cores, shuffles, surveys."""

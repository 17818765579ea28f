"""What a model is: its head, its scaling, its weights, and how it predicts."""

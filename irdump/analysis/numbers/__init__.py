"""What tensors hold: weights, recorded runs, and how far two models part. These use numpy."""

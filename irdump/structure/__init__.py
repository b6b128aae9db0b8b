"""What follows from how a graph is wired, for transforms and analyses alike."""

"""When each tensor is live, the peak of live bytes, and the waste in a plan."""

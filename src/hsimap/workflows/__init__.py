"""What a user asks for: classify, predict, the demo."""

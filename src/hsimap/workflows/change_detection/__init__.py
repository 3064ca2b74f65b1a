"""Change between two dates. Start reading at `change.py`."""

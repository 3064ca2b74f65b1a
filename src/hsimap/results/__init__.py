"""A result, and the folder that it is saved in. Start reading at `store.py`."""

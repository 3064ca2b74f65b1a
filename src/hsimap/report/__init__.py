"""Results as JSON, as a web page and as text."""

"""Networks and their stored weights."""

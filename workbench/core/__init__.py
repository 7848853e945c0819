"""The perception-action loop and what it leaves behind. Nothing here knows echo from k-space."""

"""The built-in action sets, one family in each file or folder."""

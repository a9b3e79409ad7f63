"""A pytest plugin that certifies session stores."""

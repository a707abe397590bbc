"""Joining, comparing, archiving and verifying stores."""

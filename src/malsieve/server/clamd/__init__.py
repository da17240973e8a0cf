"""ClamAV's wire protocol."""

"""Recordings named by URL: fetching them safely and keeping their audio."""

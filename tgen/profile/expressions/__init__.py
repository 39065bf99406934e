"""The expression language of profiles and of search conditions."""

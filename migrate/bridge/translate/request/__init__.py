"""Translate a legacy request into one that the target model accepts."""

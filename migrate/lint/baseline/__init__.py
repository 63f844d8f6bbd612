"""Store accepted findings, so that only new ones fail a build."""

"""Select the files to read, using git, ignore rules and a prefilter."""

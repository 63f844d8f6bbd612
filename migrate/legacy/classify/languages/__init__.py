"""The closed tables and vocabularies of the sentence classifier, one module for each language."""

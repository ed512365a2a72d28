"""Playing like a person: the data, personal models and their evaluation."""

"""The relations of a category: look-ups, classifiers and spellings."""

"""Array classes: their traits, their creation and their pickles."""

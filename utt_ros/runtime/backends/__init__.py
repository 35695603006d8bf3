"""One module or package for each back end. `selection.py` imports only the one that is used."""

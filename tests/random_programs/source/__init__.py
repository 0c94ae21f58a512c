"""Random Python source, run once under @syntax on arrays and once for each lane on numbers."""

{ global: tracejit_*; local: *; };

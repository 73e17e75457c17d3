"""Reading files, coding columns, and named data sets."""

"""What is learned about a table's columns, whatever container holds it."""

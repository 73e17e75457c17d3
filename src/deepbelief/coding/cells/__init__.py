"""One column at a time: from what people write to numbers, dates and categories, and back."""

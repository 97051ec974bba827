"""`d2l-ext reproduce BOOK`: run the book's sections, and check the results that it prints."""

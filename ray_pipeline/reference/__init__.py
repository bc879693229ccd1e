"""Using a stenogram or a book to correct machine labels."""

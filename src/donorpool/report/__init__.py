"""What results say to people, and the disclosure control that a page is under."""

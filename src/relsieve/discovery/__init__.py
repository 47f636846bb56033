"""From the rows that came back `<novel>` to groups that the user can name."""

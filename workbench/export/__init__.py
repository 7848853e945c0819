"""What a run is turned into: tables, figures and the saved folder."""

"""What every layer needs: checks of options, warnings, memory, progress and the saved form."""

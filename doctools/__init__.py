"""The tools of the manual. They are no part of the installed package."""

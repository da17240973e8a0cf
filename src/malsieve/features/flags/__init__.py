"""Named yes-or-no traits of a file that an analyst would point at. One module per part of a file."""

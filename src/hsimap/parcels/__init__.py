"""A class for each of a user's polygons, such as parcels or tree crowns, and a map's accuracy by polygon."""

"""The site: one HTML file that needs no server and no network, with badges and a history."""

"""The site: a page that needs no server and no network, with badges and a history."""

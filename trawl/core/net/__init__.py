"""Everything that talks to a site or a resolver. Nothing here touches a database."""

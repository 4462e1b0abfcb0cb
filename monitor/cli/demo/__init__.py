"""`ontarget demo`: the real daemon on simulated traffic, with hours played as seconds."""

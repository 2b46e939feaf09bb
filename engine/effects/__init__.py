"""How bytes change. Each rule gives the new bytes, their marks and their origins, for the machine and for replay."""

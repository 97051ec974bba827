"""The seven course notebooks: `d2l-ext reproduce`, its report, and `d2l-ext lab`."""

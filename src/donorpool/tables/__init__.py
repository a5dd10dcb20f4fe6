"""Files and frames in, the same table out; text to codes and numbers; what counts as missing."""

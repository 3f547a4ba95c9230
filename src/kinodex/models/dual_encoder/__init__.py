"""SigLIP, CLIP and TempMe: a picture tower and a text tower with one space of vectors."""

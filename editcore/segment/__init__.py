"""From a box or a class's photos to masks: Deep GrabCut and cosegmentation."""

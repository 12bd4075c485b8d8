from treadle.adapters.pages.chapters import patch_of as patch_of

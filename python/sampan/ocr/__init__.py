"""Reading the text of pictures, scans and PDFs with PP-OCR models. This needs: pip install "sampan[ocr]"."""

from sampan.ocr._documents import Source
from sampan.ocr._models import SIZES
from sampan.ocr._page import Box, Line, Page, Word
from sampan.ocr._reader import Reader

__all__ = ["SIZES", "Box", "Line", "Page", "Reader", "Source", "Word"]

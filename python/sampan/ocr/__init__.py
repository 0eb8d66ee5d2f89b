"""Reading the text of pictures, scans and PDFs with PP-OCR models. This needs: pip install "sampan[ocr]"."""

try:
    from sampan.ocr._documents import Source
    from sampan.ocr._models import SIZES
    from sampan.ocr._page import Block, Box, Cell, Line, Page, Word
    from sampan.ocr._reader import Reader
except ImportError as error:
    raise ImportError(f'reading pages needs more packages: pip install "sampan[ocr]" ({error})') from None

__all__ = ["SIZES", "Block", "Box", "Cell", "Line", "Page", "Reader", "Source", "Word"]

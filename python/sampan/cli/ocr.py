"""Read the text of pictures, scans and PDFs.

The text goes to standard output, or with -o to one file, or to a folder with a file for each input. A job that writes
to a folder goes on where it was stopped. A bad file is reported, the others are still read, and the exit code is 4.
"""

import argparse
import gc

from sampan.cli._reader_options import add_reader_arguments
from sampan.cli._report import Status
from sampan.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="FILE_OR_FOLDER", help="pictures and PDFs; a folder is searched at any depth")
    add("--pages", metavar="N,N-N,...", help='which of each file, numbered from 1, such as "1-3,7,10-"; default: all')
    formats = ["text", "json", "hocr", "markdown", "pdf"]
    add("--format", choices=formats, help="pdf makes a searchable copy; default: what the suffix of -o says, or text")
    about = "a folder if it is one, ends with a slash, or has no suffix and there are several inputs"
    add("-o", "--output", metavar="FILE_OR_FOLDER", help=about)
    about = "also write NAME.PAGE.boxes.png with the boxes and the text, beside the output or in the current folder"
    add("--draw", action="store_true", help=about)
    add_reader_arguments(parser)


def main(arguments: argparse.Namespace) -> Status:
    gc.disable()  # starting makes many objects and no garbage
    try:
        from sampan.cli._ocr_job import Job

        job = Job(arguments)
    except ImportError as error:
        raise InputError(str(error)) from None
    finally:
        gc.freeze()
        gc.enable()
    return job.run()

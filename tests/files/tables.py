import io

import openpyxl


def workbook(merged=(), **sheets):
    """The bytes of a workbook with these rows in each sheet, and these ranges merged."""
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(stream)
    return stream.getvalue()

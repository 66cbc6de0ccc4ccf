"""One grey picture, saved in every form that loses nothing."""

import io

import imagecodecs
import numpy as np
from PIL import Image
from pydicom import Dataset, FileMetaDataset, dcmwrite, uid
from pydicom.encaps import encapsulate

ENCODERS = {
    uid.JPEGBaseline8Bit: lambda samples, bits: imagecodecs.jpeg8_encode(samples, 95),
    uid.JPEGExtended12Bit: lambda samples, bits: imagecodecs.jpeg8_encode(samples, 95, bitspersample=12),
    uid.JPEGLosslessSV1: lambda samples, bits: imagecodecs.jpeg8_encode(
        samples, lossless=True, predictor=1, bitspersample=bits
    ),
    uid.JPEGLSLossless: lambda samples, bits: imagecodecs.jpegls_encode(samples),
    uid.JPEG2000Lossless: lambda samples, bits: imagecodecs.jpeg2k_encode(
        samples, codecformat="J2K", bitspersample=bits
    ),
    uid.JPEG2000: lambda samples, bits: imagecodecs.jpeg2k_encode(
        samples, 60, codecformat="J2K", bitspersample=bits, reversible=False
    ),
    uid.RLELossless: lambda samples, bits: run_length(samples),
}


def saved(image, form="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, form, **options)
    return file.getvalue()


def run_length(samples):
    planes = samples.astype(samples.dtype.newbyteorder(">")).view(np.uint8).reshape(*samples.shape, -1)
    segments = [imagecodecs.packbits_encode(planes[..., byte].copy(), axis=-1) for byte in range(samples.itemsize)]
    segments = [segment + b"\0" * (len(segment) % 2) for segment in segments]
    starts = 64 + np.cumsum([0, *map(len, segments[:-1])])
    return np.array([len(segments), *starts, *[0] * (15 - len(segments))], "<u4").tobytes() + b"".join(segments)


def item(**tags):
    made = Dataset()
    made.update(tags)
    return made


def table(levels, first, bits):
    made = item()
    made.add_new("LUTDescriptor", "US", [len(levels) % 65536, first, bits])
    made.add_new("LUTData", "OW", np.asarray(levels, "<u2").tobytes())
    return [made]


def dicom(samples, bits=None, syntax=uid.ExplicitVRLittleEndian, frame=None, **tags):
    """`frame` replaces the compressed image."""
    bits = bits or 8 * samples.itemsize
    header = item(
        SOPClassUID=uid.ComputedRadiographyImageStorage,
        SOPInstanceUID="2.25.1",
        Modality="CR",
        Rows=samples.shape[0],
        Columns=samples.shape[1],
        SamplesPerPixel=3 if samples.ndim == 3 else 1,
        PhotometricInterpretation="RGB" if samples.ndim == 3 else "MONOCHROME2",
        PlanarConfiguration=0,
        BitsAllocated=8 * samples.itemsize,
        BitsStored=bits,
        HighBit=bits - 1,
        PixelRepresentation=int(samples.dtype.kind == "i"),
    )
    header.update(tags)
    header.file_meta = FileMetaDataset(item(TransferSyntaxUID=syntax))
    if syntax.is_compressed:
        header.add_new("PixelData", "OB", encapsulate([bytes(frame or ENCODERS[syntax](samples, bits))], 3))
        header["PixelData"].is_undefined_length = True
    else:
        ordered = samples.astype(samples.dtype.newbyteorder("<" if syntax.is_little_endian else ">"))
        header.add_new("PixelData", "OW" if samples.itemsize > 1 else "OB", ordered.tobytes())
    return written(header)


def written(header):
    file = io.BytesIO()
    dcmwrite(file, header, enforce_file_format=True)
    return file.getvalue()


def deeper(grey, bits):
    return np.rint(grey * ((2**bits - 1) / 255)).astype(np.uint16)


def turned(image, orientation, form, **options):
    """As a camera saves it: the pixels as the sensor lay, and a tag that says how to turn them."""
    undo = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}[orientation]
    exif = Image.Exif()
    exif[274] = orientation
    return saved(image.transpose(undo), form, exif=exif, **options)


def lossless_forms(grey):
    image, twelve = Image.fromarray(grey), deeper(grey, 12)
    palette = Image.frombytes("P", image.size, (255 - grey).tobytes())
    palette.putpalette(np.arange(255, -1, -1, dtype=np.uint8).repeat(3).tobytes())
    colour, opaque = np.dstack([grey] * 3), np.full_like(twelve, 65535)
    window = {"WindowCenter": 2048, "WindowWidth": 4096}
    fast = {"compress_level": 1}
    ramp = (np.arange(255, -1, -1) * 257).astype("<u2").tobytes()
    palettes = {f"{c}PaletteColorLookupTableData": ramp for c in ("Red", "Green", "Blue")}
    palettes |= {f"{c}PaletteColorLookupTableDescriptor": [256, 0, 16] for c in ("Red", "Green", "Blue")}
    return {
        **{f"PNG {mode}": saved(image.convert(mode), **fast) for mode in ("LA", "RGB", "RGBA")},
        "PNG palette": saved(palette, **fast),
        **{f"PNG {bits} bits in 16": saved(deeper(grey, bits), **fast) for bits in (10, 12, 14, 16)},
        "PNG 12-bit colour": imagecodecs.png_encode(np.dstack([twelve] * 3), level=1),
        "PNG 12-bit with alpha": imagecodecs.png_encode(np.dstack([twelve, opaque]), level=1),
        **{f"PNG turned {way}": turned(image, way, "PNG", **fast) for way in range(2, 9)},
        "TIFF": saved(image, "TIFF"),
        "TIFF LZW": saved(image, "TIFF", compression="tiff_lzw"),
        "TIFF palette": saved(palette, "TIFF"),
        "TIFF RGBA": saved(image.convert("RGBA"), "TIFF"),
        "TIFF CMYK": saved(image.convert("CMYK"), "TIFF"),
        "TIFF turned": turned(image, 6, "TIFF"),
        "TIFF 12 bits in 16": saved(twelve, "TIFF"),
        "TIFF 12 bits turned": turned(Image.fromarray(twelve), 8, "TIFF"),
        "TIFF big-endian": saved(twelve.astype(">u2"), "TIFF"),
        "TIFF 12-bit colour": imagecodecs.tiff_encode(np.dstack([twelve] * 3), photometric="rgb"),
        "TIFF white is zero": imagecodecs.tiff_encode(255 - grey, photometric="miniswhite"),
        "TIFF 16-bit white is zero": imagecodecs.tiff_encode(65535 - deeper(grey, 16), photometric="miniswhite"),
        "TIFF float": saved((grey / 255).astype(np.float32), "TIFF"),
        "WebP": saved(image, "WEBP", lossless=True, method=0, quality=0),
        "WebP turned": turned(image, 6, "WEBP", lossless=True, method=0, quality=0),
        "BMP": saved(image, "BMP"),
        "BMP RGB": saved(colour, "BMP"),
        "DICOM 8 bits": dicom(grey),
        "DICOM 12 bits, no window": dicom(twelve, 12),
        "DICOM window": dicom(twelve + 1000, WindowCenter=[3048, 100], WindowWidth=[4096, 50]),
        "DICOM exact window": dicom(twelve, WindowCenter=2047.5, WindowWidth=4095, VOILUTFunction="LINEAR_EXACT"),
        "DICOM MONOCHROME1": dicom(4095 - twelve, 12, PhotometricInterpretation="MONOCHROME1", **window),
        "DICOM INVERSE": dicom(4095 - twelve, 12, PresentationLUTShape="INVERSE", **window),
        "DICOM MONOCHROME1 and INVERSE": dicom(
            4095 - twelve, 12, PhotometricInterpretation="MONOCHROME1", PresentationLUTShape="INVERSE"
        ),
        "DICOM signed": dicom(twelve.astype(np.int16) - 2048, 12, WindowCenter=0, WindowWidth=4096),
        "DICOM rescaled": dicom(
            twelve.astype(np.int16) - 3000, RescaleSlope=2, RescaleIntercept=6000, WindowCenter=4095.5, WindowWidth=8191
        ),
        "DICOM overlay in unused bits": dicom(twelve | (np.arange(grey.shape[1], dtype=np.uint16) % 16 << 12), 12),
        "DICOM 8-bit VOI table": dicom(
            twelve + 9, 13, VOILUTSequence=table(np.rint(np.arange(4096) / 4095 * 255), 9, 8)
        ),
        "DICOM modality table": dicom(
            4095 - twelve, 12, ModalityLUTSequence=table(range(4095, -1, -1), 0, 16), **window
        ),
        "DICOM enhanced": dicom(twelve, SharedFunctionalGroupsSequence=[item(FrameVOILUTSequence=[item(**window)])]),
        "DICOM RGB": dicom(colour),
        "DICOM palette": dicom(255 - grey, PhotometricInterpretation="PALETTE COLOR", **palettes),
        "DICOM with no preamble": dicom(grey)[132:],
        "DICOM signed JPEG 2000": dicom(twelve.astype(np.int16) - 2048, 12, uid.JPEG2000Lossless),
        **{
            f"DICOM {syntax.keyword}": dicom(twelve, 12, syntax, **window)
            for syntax in (
                *uid.UncompressedTransferSyntaxes,
                uid.RLELossless,
                uid.JPEGLosslessSV1,
                uid.JPEGLSLossless,
                uid.JPEG2000Lossless,
            )
        },
    }

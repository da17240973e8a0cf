"""XAPK, APKM and APKS: an ordinary zip of a base APK and its splits, which store apps unpack, not Android."""

from malsieve.formats.containers.zip import unpack

__all__ = ["unpack"]

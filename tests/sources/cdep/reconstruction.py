"""RECONSTRUCTIONS of the archive's newer (`steno2015.*`) pages.

They were written from descriptions of that layout, not saved from the site. The player page's
real markup is unknown; an ordinary JW Player page stands in for it.
"""

from tests.sources.remote.loopback import Reply, player_page

PREFIX = "/pls/steno/steno2015"


def page(content, title="Şedinţa Camerei Deputaţilor"):
    html = f"""<!DOCTYPE html><html><head><title>Dezbateri parlamentare</title></head><body>
        <!-- A reconstruction, not a saved page -->
        <ul class="menu"><li><a href="steno2015.sumar?ids=1&idl=1">Ultima şedinţă</a></li></ul>
        <div class="box-title"><h3>{title}</h3></div><div id="olddiv">{content}</div>
        <p><b>Adresa poştală:</b> Palatul Parlamentului</body></html>"""
    body = html.encode("iso-8859-2", errors="xmlcharrefreplace")
    return Reply(body, headers={"Content-Type": "text/html; charset=ISO-8859-2"})


def block(content, start_ms="", end_ms=""):
    return f"<tr><td><!-- START=7,{start_ms},{end_ms} -->{content}<!-- END --></td></tr>"


def heading(name):
    link = f'<a href="/pls/parlam/structura2015.mp?idm=1"><font color="#0000FF">{name}</font></a>'
    return f'<p align="justify"><b>{link}</b>: '


def serve_calendar(site, days, prefix=PREFIX):
    """`days` maps YYYYMMDD, all of one year, to the ids of that day's sittings."""
    links = "".join(f'<a href="{prefix}.data?cam=2&amp;dat={day}&idl=1">zi</a>' for day in days)
    site.serve(f"{prefix}.calendar?cam=2&an={min(days)[:4]}&idl=1", page(links))
    for day, sittings in days.items():
        links = "".join(f'<li><a href="{prefix}.sumar?ids={n}&idl=1">şedinţă</a>' for n in sittings)
        site.serve(
            f"{prefix}.data?cam=2&dat={day}&idl=1",
            page(f'<div class="resurse-list"><ul>{links}</ul></div>'),
        )


def serve_sitting(site, sitting, media_url, blocks=None, prefix=PREFIX):
    blocks = blocks or block(heading("Domnul A. B.") + "<p>Bună ziua.", 100, 2500)
    player = f"/pls/steno/htp_jwplayer?stream=plen{sitting}"
    video = f"""<a href="#" onclick="loadintoIframe(1, '{player}');">video</a>"""
    site.serve(f"{prefix}.sumar?ids={sitting}&idl=1", page(video if media_url else ""))
    site.serve(f"{prefix}.stenograma?ids={sitting}&idl=1", page(f"<table>{blocks}</table>"))
    site.serve(player, player_page(media_url))

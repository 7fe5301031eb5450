package main

import (
	"cmp"
	"fmt"
	"html"
	"regexp"
	"strings"
)

// The size of a character and of the margin, in pixels.
const cellWidth, cellHeight, margin = 8, 18, 16

const background, foreground = "#14181f", "#dde3ec"

var (
	palette = map[string]string{"31": "#ff6b74", "32": "#4cc486", "35": "#d99cff", "36": "#58c7e0"}
	token   = regexp.MustCompile(`\x1b\[([0-9;]*)m|[^\x1b\n]+|\n`)
)

// pen is the style in force.
type pen struct {
	colour               string
	bold, faint, reverse bool
}

func (p *pen) set(codes string) {
	for code := range strings.SplitSeq(codes, ";") {
		switch code {
		case "", "0":
			*p = pen{}
		case "1":
			p.bold = true
		case "2":
			p.faint = true
		case "7":
			p.reverse = true
		case "39":
			p.colour = ""
		default:
			if colour, known := palette[code]; known {
				p.colour = colour
			}
		}
	}
}

// svg draws a screen with colour codes. Each character is placed by itself, so the grid holds in any font.
func svg(screen string) string {
	var out strings.Builder
	width, height := columns*cellWidth+2*margin, rows*cellHeight+2*margin
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-size="13.4" font-family="'DejaVu Sans Mono',Menlo,Consolas,monospace">`, width, height)
	fmt.Fprintf(&out, "\n<rect width=\"100%%\" height=\"100%%\" rx=\"8\" fill=\"%s\"/>\n", background)
	var p pen
	column, row := 0, 0
	for _, match := range token.FindAllStringSubmatch(screen, -1) {
		switch text := match[0]; {
		case text == "\n":
			column, row = 0, row+1
		case text[0] == '\x1b':
			p.set(match[1])
		default:
			p.write(&out, []rune(text), margin+column*cellWidth, margin+row*cellHeight)
			column += len([]rune(text))
		}
	}
	return out.String() + "</svg>\n"
}

func (p pen) write(out *strings.Builder, text []rune, left, top int) {
	colour, style := cmp.Or(p.colour, foreground), ""
	if p.reverse {
		fmt.Fprintf(out, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`, left, top, len(text)*cellWidth, cellHeight, colour)
		colour = background
	}
	if p.bold {
		style += ` font-weight="bold"`
	}
	if p.faint {
		style += ` opacity=".6"`
	}
	var places []string
	var glyphs []rune
	for i, glyph := range text {
		if glyph != ' ' {
			places, glyphs = append(places, fmt.Sprint(left+i*cellWidth)), append(glyphs, glyph)
		}
	}
	if len(glyphs) > 0 {
		fmt.Fprintf(out, "<text x=\"%s\" y=\"%d\" fill=\"%s\"%s>%s</text>\n", strings.Join(places, " "), top+13, colour, style, html.EscapeString(string(glyphs)))
	}
}

# Fails unless every relative link in the given Markdown files leads to a file, and to a heading in it.
use strict;
use warnings;
use File::Basename;

# The text without its code blocks, on the same lines.
sub prose {
  open my $file, '<', $_[0] or die "$_[0]: $!\n";
  local $/;
  return <$file> =~ s/^```.*?^```/$& =~ tr{\n}{}cdr/gmser;
}

# As GitHub names them.
sub anchors {
  return map { lc($_) =~ s/[^\w -]//gr =~ tr/ /-/r } prose($_[0]) =~ /^#+ (.*)/gm;
}

my $broken = 0;
for my $page (@ARGV) {
  my $text = prose($page) =~ s/`[^`\n]*`//gr;
  while ($text =~ /(?|\]\(([^)\s]+)\)|(?:src|href)="([^"]+)")/g) {
    my ($link, $line) = ($1, 1 + substr($text, 0, pos $text) =~ tr/\n//);
    next if $link =~ /^\w+:/;
    my ($path, $anchor) = split /#/, $link, 2;
    my $target = $path eq '' ? $page : dirname($page) . "/$path";
    next if -e $target && (!defined $anchor || grep { $_ eq $anchor } anchors($target));
    warn "$page:$line: the link to $link leads nowhere\n";
    $broken = 1;
  }
}
exit $broken;

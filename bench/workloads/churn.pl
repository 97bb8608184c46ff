# Script workload: builds, formats, parses and sorts small records, as churn.py does.
#   PERL_HASH_SEED=0 perl churn.pl [rounds = 15]
use strict;
use warnings;

my $checksum = 0;
for my $turn (1 .. ($ARGV[0] // 15)) {
    my @records = map {
        { id => $_, name => 'user' . $_ * 7919 % 10007, tags => [ $_ + $turn, $_ % 97 ] }
    } 1 .. 15000;
    my $text = join "\n", map { "id=$_->{id} name=$_->{name} tags=@{[ join ',', @{ $_->{tags} } ]}" } @records;
    my @parsed;
    for my $line (split /\n/, $text) {
        my %record = $line =~ /(\w+)=(\S+)/g;
        $record{tags} = [ split /,/, $record{tags} ];
        push @parsed, \%record;
    }
    my %groups;
    for my $record (sort { $a->{name} cmp $b->{name} or $a->{id} <=> $b->{id} } @parsed) {
        push @{ $groups{ $record->{tags}[1] } }, uc $record->{name};
    }
    $checksum += length join ',', @$_ for values %groups;
}
print "$checksum\n";
